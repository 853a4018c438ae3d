"""The only importer of Vowpal Wabbit."""
