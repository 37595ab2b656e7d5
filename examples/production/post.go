package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
)

// post sends JSON and decodes the JSON that comes back.
func post[Reply, Body any](ctx context.Context, client *http.Client, url string, header http.Header, body Body) (reply Reply, err error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return reply, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(encoded))
	if err != nil {
		return reply, err
	}
	request.Header = header
	response, err := client.Do(request)
	if err != nil {
		return reply, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return reply, fmt.Errorf("POST %s: %s", url, response.Status)
	}
	err = json.NewDecoder(response.Body).Decode(&reply)
	return reply, err
}
