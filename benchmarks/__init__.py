"""Speed, memory and accuracy, each beside a baseline measured in the same run."""
