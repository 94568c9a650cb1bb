"""The two papers' tables, verdicts and figures. Only the command imports this package."""
