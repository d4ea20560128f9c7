package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
)

func printStatuses(w io.Writer, statuses []*releaseStatus) error {
	table := newTable(w, "NAMESPACE\tNAME\tREVISION\tSTATE\tHEALTH\tDRIFT\tCHART")
	for _, s := range statuses {
		state, health, drift := string(s.State), "healthy", "none"
		if s.Suspended {
			state += ", suspended"
		}
		if !s.Healthy {
			awaited := slices.DeleteFunc(slices.Clone(s.Unhealthy), func(object apply.Health) bool { return object.NoWait })
			health = fmt.Sprintf("%d unhealthy", len(awaited))
		}
		if len(s.Drifted) > 0 {
			drift = fmt.Sprintf("%d drifted", len(s.Drifted))
		}
		revision := strconv.Itoa(s.Revision)
		if s.State == release.Deleted || s.State == notInstalled {
			revision, health, drift = "-", "-", "-"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", s.Namespace, s.Name, revision, state, health, drift, s.Chart)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	for _, s := range statuses {
		if lines := statusDetails(s); len(lines) > 0 {
			fmt.Fprintf(w, "\n%s/%s:\n  %s\n", s.Namespace, s.Name, strings.Join(lines, "\n  "))
		}
	}
	return nil
}

// statusDetails returns the lines that explain a release's row below the table.
func statusDetails(s *releaseStatus) (lines []string) {
	if s.LeftFile {
		lines = append(lines, "it "+removedFromFileNotice)
	}
	if s.Operator != "" {
		lines = append(lines, "operator: "+s.Operator)
	}
	lines = append(lines, operatorLines(s.OperatorStatus, "operator: ")...)
	if s.State == release.Failed {
		lines = append(lines, "failed: "+s.Note)
	}
	for _, health := range s.Unhealthy {
		label := "unhealthy"
		if health.NoWait {
			label = "not awaited"
		}
		lines = append(lines, fmt.Sprintf("%s: %s: %s", label, health.ID, health.Message))
	}
	for _, id := range s.Drifted {
		lines = append(lines, "drifted: "+id.String()+describeDrift(s.Drift, id))
	}
	for _, id := range s.Kept {
		lines = append(lines, "kept: "+id.String())
	}
	for _, withheld := range s.Withheld {
		lines = append(lines, "trafficDistribution withheld: "+withheld)
	}
	return append(lines, s.Members...)
}

// describeDrift returns the text after a drifted object's name: which fields changed and who changed them, if known.
func describeDrift(drifts []release.Drift, id manifest.ID) string {
	const maxFields = 5
	i := slices.IndexFunc(drifts, func(drift release.Drift) bool { return drift.Object == id })
	switch {
	case i >= 0 && drifts[i].Missing:
		return " is missing"
	case i < 0 || len(drifts[i].Fields) == 0:
		return ""
	}
	fields := drifts[i].Fields
	text := ": " + strings.Join(fields[:min(len(fields), maxFields)], ", ")
	if len(fields) > maxFields {
		text += fmt.Sprintf(" and %d more", len(fields)-maxFields)
	}
	if managers := drifts[i].Managers; len(managers) > 0 {
		text += ", by " + strings.Join(managers, " and ")
	}
	return text
}
