"""The primitives that every algorithm is built from, and the devices that run them."""
