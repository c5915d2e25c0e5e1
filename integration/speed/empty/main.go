// Command empty does nothing. Its whole-process time is the baseline E.
package main

func main() {}
