"""Files that hold no predictions: costs, class counts, a training table, the sources YAML."""
