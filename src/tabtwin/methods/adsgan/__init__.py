"""`adsgan` (Yoon, Drumright and van der Schaar, 2020). Only its training needs PyTorch."""
