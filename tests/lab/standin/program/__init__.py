"""The stand-in `k3s` program. It runs on the lab's hosts and imports nothing from the collection."""
