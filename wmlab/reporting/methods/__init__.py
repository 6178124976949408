"""The text of `methods.txt`, which says for a paper what ran. It is made from the stored jobs alone."""
