"""Programs for working on Postbay. They are not part of the package."""
