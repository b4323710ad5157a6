"""What sets each cluster apart, in terms of the features."""
