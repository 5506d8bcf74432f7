package main

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/anishathalye/porcupine"
)

// never ends an operation that got no answer. It may then take effect after all others, which is as if it never ran.
const never = math.MaxInt64

var outcomes = map[string]outcome{
	"": unspecified, "UNSPECIFIED": unspecified, "APPLIED": applied, "BELOW_ZERO": belowZero, "OVERFLOW": overflow,
}

type xid struct{ client, counter int32 }

// numbering gives each name a small number.
type numbering map[string]int32

func (numbers numbering) of(name string) int32 {
	number, known := numbers[name]
	if !known {
		number = int32(len(numbers))
		numbers[strings.Clone(name)] = number
	}
	return number
}

// parser turns the rows of one file into attempts.
type parser struct {
	client, counter, op, key, amount, start, end, status, value, outcome int // Column positions.
	clients, keys                                                        numbering
}

func newParser(header []string) (*parser, error) {
	var missing error
	column := func(name string) int {
		position := slices.Index(header, name)
		if position < 0 {
			missing = fmt.Errorf("there is no column %q", name)
		}
		return position
	}
	p := &parser{
		client: column("client"), counter: column("counter"), op: column("op"), key: column("key"),
		amount: column("amount"), start: column("start_ns"), end: column("end_ns"), status: column("status"),
		value: column("value"), outcome: slices.Index(header, "outcome"), clients: numbering{}, keys: numbering{},
	}
	return p, missing
}

func (p *parser) parse(row []string) (xid, porcupine.Operation, error) {
	var invalid error
	number := func(column, bits int) int64 {
		parsed, err := strconv.ParseInt(row[column], 10, bits)
		if err != nil {
			invalid = err
		}
		return parsed
	}
	id := xid{p.clients.of(row[p.client]), int32(number(p.counter, 32))}
	asked := request{key: p.keys.of(row[p.key])}
	if row[p.op] == "inc" {
		asked.amount = int32(number(p.amount, 32))
	}
	seen, end := answer{}, int64(never)
	if row[p.status] == "ok" {
		end = number(p.end, 64)
		if row[p.value] != "" {
			seen.value, seen.hasValue = int32(number(p.value, 32)), true
		}
		if p.outcome >= 0 {
			var known bool
			if seen.outcome, known = outcomes[row[p.outcome]]; !known {
				invalid = fmt.Errorf("the model has no outcome %q; record with --edge-cases 0", row[p.outcome])
			}
		}
	}
	attempt := porcupine.Operation{Input: asked, Call: number(p.start, 64), Output: seen, Return: end}
	return id, attempt, invalid
}

// readHistory merges the attempts of each xid into one operation, from its first attempt to its first answer.
func readHistory(file io.Reader) ([]porcupine.Operation, error) {
	rows := csv.NewReader(bufio.NewReaderSize(file, 1<<20))
	rows.ReuseRecord = true
	header, err := rows.Read()
	if err != nil {
		return nil, err
	}
	p, err := newParser(header)
	if err != nil {
		return nil, err
	}
	var history []porcupine.Operation
	positions := map[xid]int32{}
	for {
		row, err := rows.Read()
		if errors.Is(err, io.EOF) {
			return history, nil
		} else if err != nil {
			return nil, err
		}
		id, attempt, err := p.parse(row)
		if err == nil {
			if position, resent := positions[id]; resent {
				err = merge(&history[position], attempt)
			} else {
				positions[id] = int32(len(history))
				history = append(history, attempt)
			}
		}
		if err != nil {
			line, _ := rows.FieldPos(0)
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
	}
}

func merge(operation *porcupine.Operation, attempt porcupine.Operation) error {
	if operation.Input != attempt.Input {
		return errors.New("one xid names two requests; record with --edge-cases 0")
	}
	operation.Call = min(operation.Call, attempt.Call)
	if attempt.Return < operation.Return {
		operation.Return, operation.Output = attempt.Return, attempt.Output
	}
	return nil
}
