package main

func Example() {
	main()
	// Output:
	// db-0 runs on node-a
	// 00:00:06 reserving room for pod shop/db-0
	// 00:00:06 room is reserved on node node-c
	// 00:00:06 evicting pod shop/db-0 from node node-a
	// the controller crashes
	// 00:00:10 the replacement shop/db-0 is bound to node node-c
	// 00:00:10 waiting for the replacement to be Ready
	// 00:00:12 pod shop/db-0 is Ready on node node-c
	// Succeeded: db-0 runs on node-c
}
