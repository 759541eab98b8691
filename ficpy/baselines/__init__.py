"""Penalised fits and screening for a design, natively or through R."""
