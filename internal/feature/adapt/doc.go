// Package adapt finds out how a chart can follow the topology, and writes that as computed values and fit rules.
//
// It knows no chart by name, and works by experiment. [Run] takes these steps:
//
//  1. List the values that the templates read (values.go).
//  2. Render with each likely value changed, to see which workload it affects. Such a render is a trial (search.go).
//     This finds the values for replica counts, budgets, autoscalers, claims and leader election.
//  3. Make a plan for each workload, in which package scaling judges whether it is safe to scale (plan.go).
//  4. Turn the plans into choices, which are groups of values to set (choice.go). Keep the choices with which the chart
//     still renders the same valid workloads on every profile (verify.go).
//  5. Print the choices as a template (template.go), and add fit rules for what no value can do (rules.go).
package adapt
