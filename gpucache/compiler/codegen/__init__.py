"""From a group of nodes to the text and the Arguments of its kernel."""
