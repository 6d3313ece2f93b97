"""Simulators: parameters, start state and controls in, observations out."""
