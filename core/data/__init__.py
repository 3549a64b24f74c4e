"""From a table as the user has it to the arrays that the members work on."""
