"""What the two papers compare with, and the usual references on MIND."""
