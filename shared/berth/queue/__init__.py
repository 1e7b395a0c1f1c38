"""The PriorityQueue, the nominator and the workload forest."""
