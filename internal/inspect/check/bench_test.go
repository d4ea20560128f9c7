package check_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/topoform/topoform/internal/inspect/check"
)

// BenchmarkDeploymentsWithBudgets should take four times as long for four times as many. All pods share one label, and
// each Deployment has required anti-affinity.
func BenchmarkDeploymentsWithBudgets(b *testing.B) {
	for _, size := range []int{1000, 4000} {
		var text strings.Builder
		for i := range size {
			name := fmt.Sprint("web-", i)
			own := strings.NewReplacer("matchLabels: {app: web}", "matchLabels: {app: web, name: "+name+"}")
			text.WriteString(own.Replace(workload("Deployment", name, "replicas: 2", apart) + budget(name, "maxUnavailable: 1")))
		}
		objects, facts := parse(b, text.String()), profile(b, "MultiZone", "")
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				if findings, err := check.Run(objects, facts, check.Options{}); len(findings) != size {
					b.Fatalf("%d findings, %v", len(findings), err)
				}
			}
		})
	}
}
