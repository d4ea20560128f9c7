package render

import (
	"context"
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/topoform/topoform/render/internal/draw"
)

// Some of what Helm rendered can never be rendered again. An adopted release keeps such text as a stand-in
// for ours, for as long as ours stays the same, so that adoption restarts no pod.

const standInPrefix = "stand-in#"

func isStandIn(key string) bool { return strings.HasPrefix(key, standInPrefix) }

func (p place) standInKey() string {
	return standInPrefix + draw.Digest(p.object.kind, p.object.namespace, p.object.name, p.path)
}

func (p *pass) keep(place place, live string) {
	if ours := p.fields()[place]; ours != "" && live != "" && live != ours {
		p.ledger.Values[place.standInKey()] = draw.Value{Text: live, Input: draw.Digest(ours)}
	}
}

// keepUnrepeatable is given the places that depended on a draw at the first install.
func (p *pass) keepUnrepeatable(ctx context.Context, drawn []place) error {
	timed, err := p.keepTimestamps(ctx)
	if err != nil {
		return err
	}
	return p.keepChecksums(ctx, slices.Concat(drawn, timed))
}

// keepTimestamps keeps what Helm printed of its own clock in pod annotations and in Secrets. It returns all
// the places that depend on the clock.
func (p *pass) keepTimestamps(ctx context.Context) ([]place, error) {
	if !p.usesClock {
		return nil, nil
	}
	other := p.scene
	other.ledger, other.later = other.ledger.Rival(nil), 400*24*time.Hour+time.Hour+time.Minute+time.Second
	places, _, err := p.differences(ctx, other)
	if err != nil {
		return nil, err
	}
	live, err := p.liveFields(ctx, places)
	for _, place := range places {
		_, isSecret := place.secretKey()
		if text := p.fields()[place]; place.isPodAnnotation() && isTimestamp(text) || isSecret && isTimestamp(decoded(text)) {
			p.keep(place, live[place])
		}
	}
	return places, err
}

func decoded(text string) string {
	data, _ := base64.StdEncoding.DecodeString(text)
	return string(data)
}

func isTimestamp(text string) bool { return strings.Trim(text, "0123456789-+:./ TZUC") == "" }

// keepChecksums keeps the annotations through which charts restart pods when their Secret's template
// changes. Helm renders that template twice and draws twice, so its checksum is of a password that was
// never stored.
func (p *pass) keepChecksums(ctx context.Context, places []place) error {
	places = slices.DeleteFunc(places, func(place place) bool { return !place.isPodAnnotation() })
	if len(places) == 0 {
		return nil
	}
	var configuration []place
	for place := range p.fields() {
		if (place.object.isSecret() || place.object.kind == "ConfigMap") && strings.HasPrefix(place.path, "data\n") {
			configuration = append(configuration, place)
		}
	}
	live, err := p.liveFields(ctx, slices.Concat(places, configuration))
	if err != nil {
		return err
	}
	exists := map[reference]bool{}
	for place := range live {
		exists[place.object] = true
	}
	// If what the checksum stands for does change, the pods should restart.
	if slices.ContainsFunc(configuration, func(place place) bool {
		_, kept := p.ledger.Values[place.standInKey()]
		return exists[place.object] && !kept && live[place] != p.fields()[place]
	}) {
		return nil
	}
	for _, place := range places {
		p.keep(place, live[place])
	}
	return nil
}

func (p *pass) restoreStandIns() error {
	if !slices.ContainsFunc(slices.Collect(maps.Keys(p.ledger.Values)), isStandIn) {
		return nil
	}
	standIns := fieldTexts{}
	for place, ours := range p.fields() {
		if !place.isPodAnnotation() && !place.object.isSecret() {
			continue
		}
		if kept := p.ledger.Values[place.standInKey()]; kept.Input == draw.Digest(ours) {
			standIns[place] = kept.Text
		}
	}
	return p.rewrite(standIns)
}

// anticipateChecksums gives pods the annotations that they will have once lookup finds the chart's own
// Secrets. Until then a helper that is called again for a checksum draws another password, which goes
// nowhere, and the second apply would restart the pods.
func (p *pass) anticipateChecksums(ctx context.Context) error {
	missing := p.live.missingSecrets()
	goesNowhere := func(d *draw.Draw) bool { return len(p.holding(d.Value.Text)) == 0 }
	if len(missing) == 0 || !slices.ContainsFunc(p.draws, goesNowhere) {
		return nil
	}
	next := p.scene
	next.ledger = next.ledger.Rival(nil)
	next.pretend = p.serving(func(ref reference) bool { return slices.Contains(missing, ref) }, next.pretend)
	places, installed, err := p.differences(ctx, next)
	if err != nil {
		return context.Cause(ctx) // The chart's own failure can wait until it is real.
	}
	anticipated := fieldTexts{}
	for _, place := range places {
		if place.isPodAnnotation() && installed.fields()[place] != "" {
			anticipated[place] = installed.fields()[place]
		}
	}
	return p.rewrite(anticipated)
}
