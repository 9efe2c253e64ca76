"""The texts of the two tables that the reader works from."""

from importlib.resources import files

PRODUCTS_TOML = (files(__package__) / "products.toml").read_text("utf-8")
RULES_TOML = (files(__package__) / "rules.toml").read_text("utf-8")
