package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"time"
)

func command(ctx context.Context, dir, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	return cmd
}

func loopback(port string) string { return "127.0.0.1:" + port }

// freePorts holds each port until it has them all, so that they differ.
func freePorts(n int) (ports []string, err error) {
	for range n {
		listener, listenErr := net.Listen("tcp", loopback("0"))
		if listenErr != nil {
			return nil, listenErr
		}
		defer func() { err = errors.Join(err, listener.Close()) }()
		ports = append(ports, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}

func awaitListener(ctx context.Context, port string) error {
	return poll(ctx, func() error {
		conn, err := net.Dial("tcp", loopback(port))
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

func awaitMetric(ctx context.Context, port, name string) error {
	return poll(ctx, func() error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+loopback(port)+"/metrics", http.NoBody)
		if err != nil {
			return err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		page, err := io.ReadAll(response.Body)
		if err == nil && !bytes.Contains(page, []byte(name)) {
			err = fmt.Errorf("the Collector reports no %s", name)
		}
		return errors.Join(err, response.Body.Close())
	})
}

// poll returns once try succeeds, or with its last error when ctx ends.
func poll(ctx context.Context, try func() error) error {
	for {
		err := try()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return errors.Join(err, ctx.Err())
		case <-time.After(50 * time.Millisecond):
		}
	}
}
