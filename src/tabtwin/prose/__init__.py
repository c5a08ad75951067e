"""Free text that is learned: what is taken out of it, the network that writes it, and what fills the gaps."""
