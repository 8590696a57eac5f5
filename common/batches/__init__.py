"""Requests, their negatives, and the arrays that go to the devices."""
