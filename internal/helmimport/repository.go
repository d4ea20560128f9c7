package helmimport

import (
	"context"

	"github.com/topoform/topoform/internal/helmrelease"
)

func findRepository(context.Context, helmrelease.Chart) string { return "" }
