"""The compiled arithmetic, a file to a rule. It knows neither Mesa nor pandas."""
