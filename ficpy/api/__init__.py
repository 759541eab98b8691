"""The public calls: they check their options, then hand over."""
