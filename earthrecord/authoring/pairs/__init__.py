"""The altered and the placebo version of a view: what differs, and how it is written."""
