"""Rules between columns: finding them, reading declared ones, keeping them and counting breaches."""
