"""Quality estimation: which translations to distrust, with no reference to compare them with."""
