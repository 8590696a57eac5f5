"""From a file to rows of checked values, whatever the log's layout."""
