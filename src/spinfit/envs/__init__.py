"""The built-in tasks, and the adapter that lets the learners step a Gymnasium env."""
