"""From the members' estimates to one calibrated distribution."""
