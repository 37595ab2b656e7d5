package genaiguardprocessor

import (
	"math"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// newLRU returns one that evicts nothing by itself: its owner knows what entries weigh.
func newLRU[K comparable, V any]() *simplelru.LRU[K, V] {
	lru, _ := simplelru.NewLRU[K, V](math.MaxInt, nil) // only a size below one is refused
	return lru
}
