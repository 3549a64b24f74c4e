"""The neural member: learned weights for the local solve."""
