"""Orientation actions for robot learning, and simulators that match the robot."""
