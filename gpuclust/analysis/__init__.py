"""From a table to clusters that can be explained: its columns, a method, profiles and scores."""
