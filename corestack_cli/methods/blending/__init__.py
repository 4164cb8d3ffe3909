"""S4: from the learners' outputs to the blend's, and on to hard labels."""
