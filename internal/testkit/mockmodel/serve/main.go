// Command serve runs a mock model until it is signalled. Its one line of output is the model's URL.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/belay/belay/internal/testkit/mockmodel"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	server := mockmodel.New()
	defer server.Close()
	fmt.Println(server.URL)
	<-ctx.Done()
}
