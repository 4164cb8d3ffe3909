"""The command line. No maths; heavy imports happen inside the commands."""
