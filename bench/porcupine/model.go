package main

import (
	"math"

	"github.com/anishathalye/porcupine"
)

// outcome is what an answer says became of an inc.
type outcome uint8

const (
	unspecified outcome = iota
	applied
	belowZero
	overflow
)

// request is an inc of one key. A get acts as an inc of 0 that names no outcome.
type request struct {
	key    int32 // Numbered from 0, in order of first use.
	amount int32
}

// answer is what the client saw. The zero value claims nothing.
type answer struct {
	value    int32
	hasValue bool
	outcome  outcome
}

// model is one key of the table, and its state is that key's value.
var model = porcupine.Model{
	Partition: partitionByKey,
	Init:      func() any { return int32(0) },
	Step:      step,
	Hash:      func(state any) uint64 { return uint64(state.(int32)) },
}

func apply(value, amount int32) (int32, outcome) {
	switch sum := int64(value) + int64(amount); {
	case sum < 0:
		return value, belowZero
	case sum > math.MaxInt32:
		return value, overflow
	default:
		return int32(sum), applied
	}
}

func step(state, input, output any) (bool, any) {
	value, result := apply(state.(int32), input.(request).amount)
	seen := output.(answer)
	if (seen.hasValue && seen.value != value) || (seen.outcome != unspecified && seen.outcome != result) {
		return false, state
	}
	return true, value
}

func partitionByKey(history []porcupine.Operation) [][]porcupine.Operation {
	var partitions [][]porcupine.Operation
	for _, operation := range history {
		key := int(operation.Input.(request).key)
		for len(partitions) <= key {
			partitions = append(partitions, nil)
		}
		partitions[key] = append(partitions[key], operation)
	}
	return partitions
}
