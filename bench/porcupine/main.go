// Command porcupine checks a kafkatable history.csv for linearizability, key by key, and prints the verdict as JSON.
// It sees only the answers, not the log, so it has to search for an order. It does not model stale or reused xids.
package main

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/anishathalye/porcupine"
)

type report struct {
	Verdict    string `json:"verdict"`
	Operations int    `json:"operations"`
}

func check(path string) (report, error) {
	file, err := os.Open(path)
	if err != nil {
		return report{}, err
	}
	defer file.Close()
	history, err := readHistory(file)
	if err != nil {
		return report{}, fmt.Errorf("%s: %w", path, err)
	}
	result := report{Verdict: "fail", Operations: len(history)}
	if porcupine.CheckOperations(model, history) {
		result.Verdict = "pass"
	}
	return result, nil
}

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: porcupine HISTORY.csv")
		os.Exit(2)
	}
	result, err := check(os.Args[1])
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(result)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "porcupine:", err)
		os.Exit(2)
	}
	if result.Verdict != "pass" {
		os.Exit(1)
	}
}
