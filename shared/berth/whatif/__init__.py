"""Questions about a cluster, answered offline by the planner that schedules."""
