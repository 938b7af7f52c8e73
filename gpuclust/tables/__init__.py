"""Reading and writing the files that hold rows and labels."""
