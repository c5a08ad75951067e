"""`kmsi` (Wang and Zhang, 2024) and `si` (Ruscio and Kaczetow, 2008): a factor model tuned by iteration."""
