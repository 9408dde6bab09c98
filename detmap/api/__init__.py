"""The public calls, their options, and the one pipeline behind them."""
