"""Hedge dynamics: simulate them, and estimate their rates from play."""
