// Each kind of wait takes 600 s. It prints its name, and how long it took by Go's own clock.
package main

import (
	"os"
	"time"
)

const length = 600 * time.Second

func took(name string, wait func()) {
	began := time.Now()
	wait()
	println(name, int(time.Since(began).Round(time.Second).Seconds()))
}

func main() {
	took("sleep", func() { time.Sleep(length) })
	took("timer", func() { <-time.After(length) })
	took("ticker", func() {
		ticker := time.NewTicker(length / 10)
		defer ticker.Stop()
		for i := 0; i < 10; i++ {
			<-ticker.C
		}
	})
	took("deadline", func() {
		never, kept, _ := os.Pipe()
		defer kept.Close()
		never.SetReadDeadline(time.Now().Add(length))
		never.Read(make([]byte, 1))
	})
	took("child", func() {
		child, _ := os.StartProcess("/bin/sleep", []string{"sleep", "infinity"}, &os.ProcAttr{})
		time.AfterFunc(length, func() { child.Kill() })
		child.Wait()
	})
}
