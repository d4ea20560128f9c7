package main

import (
	"strings"
	"testing"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/manifest"
)

func TestProgress(t *testing.T) {
	const eraseOneLine = "\x1b[1F\x1b[J"
	web := manifest.ID{Kind: "Deployment", Name: "web"}
	for width, want := range map[int]string{
		0:  "Deployment/web: Ready: 0/2\nWarning: mind\nDeployment/web: ready\n",
		20: "… Deployment/web: R\n" + eraseOneLine + "Warning: mind\n… Deployment/web: R\n" + eraseOneLine + "Deployment/web: ready\n",
	} {
		var screen strings.Builder
		p := newProgress(&screen, false)
		p.width = width
		for _, event := range []apply.Event{
			{Object: web, Message: "Ready: 0/2", Waiting: true},
			{Object: web, Message: "Ready: 0/2", Waiting: true},
			{Message: "mind", Warning: true},
			{Object: web, Message: "ready"},
		} {
			p.report("app", event)
		}
		if screen.String() != want {
			t.Errorf("at width %d: %q, want %q", width, screen.String(), want)
		}
	}
}

func TestBriefProgressKeepsOnlyWhatNeedsAttention(t *testing.T) {
	web := manifest.ID{Kind: "Deployment", Name: "web"}
	var screen strings.Builder
	p := newProgress(&screen, true)
	p.brief = true
	p.start("db")
	p.start("app")
	for _, event := range []apply.Event{
		{Object: web, Message: "created"},
		{Object: web, Message: "Ready: 0/2", Waiting: true},
		{Object: web, Message: "Ready: 0/2; CrashLoopBackOff", Waiting: true, Trouble: true},
		{Object: manifest.ID{Kind: "Service", Name: "web"}, Message: "ready"},
	} {
		p.report("app", event)
	}
	const trouble = "app: Deployment/web: Ready: 0/2; CrashLoopBackOff"
	if screen.String() != trouble+"\n" {
		t.Errorf("printed %q, want only the trouble", screen.String())
	}
	if live := strings.Join(p.liveLines(), "\n"); live != trouble+"\ndb: planning" {
		t.Errorf("the live lines are %q, want one for each release", live)
	}
}
