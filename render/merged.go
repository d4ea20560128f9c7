package render

import "context"

// MergedValues returns .Values as the chart's templates would get it: the user's over those of the chart and its subcharts.
func MergedValues(ctx context.Context, in Input) (merged map[string]any, err error) {
	err = onePass(ctx, in, func(ctx context.Context, p *pass) error {
		err := p.coalesce(ctx)
		merged = p.coalesced.Values
		return err
	})
	return merged, err
}
