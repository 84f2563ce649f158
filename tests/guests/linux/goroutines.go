// Go's runtime makes its own system calls, and takes the CPU from a spinning goroutine with a signal.
package main

import (
	"bufio"
	"fmt"
	"net"
	"os/exec"
	"runtime"
	"time"
)

func main() {
	go func() {
		for {
		}
	}()
	squares := make(chan int)
	for n := 1; n <= 100; n++ {
		go func(n int) {
			time.Sleep(time.Millisecond)
			squares <- n * n
		}(n)
	}
	sum := 0
	for n := 1; n <= 100; n++ {
		sum += <-squares
	}
	runtime.GC()
	fmt.Println(sum)

	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	go func() {
		peer, _ := listener.Accept()
		fmt.Fprintln(peer, "over TCP")
	}()
	connection, _ := net.Dial("tcp", listener.Addr().String())
	fmt.Println(bufio.NewReader(connection).ReadString('\n'))
	fmt.Println(exec.Command("/bin/sh", "-c", "exit 3").Run())
}
