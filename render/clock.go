package render

import "time"

// Now, Ago, Date and HtmlDate tell the time of the Moment.
func (h hooks) Now() time.Time {
	h.run.usesMoment, h.run.usesClock = true, true
	return h.run.clock
}

func (h hooks) Ago(date any) string {
	return h.Now().Sub(h.asTime(date)).Round(time.Second).String()
}

func (h hooks) Date(layout string, date any) string {
	return h.asTime(date).In(h.run.clock.Location()).Format(layout)
}

func (h hooks) HtmlDate(date any) string { return h.Date(time.DateOnly, date) } //nolint:revive // Sprig's spelling.

// asTime takes for the present whatever is not a time or a whole number of seconds, as Sprig does.
func (h hooks) asTime(date any) time.Time {
	switch date := date.(type) {
	case time.Time:
		return date
	case *time.Time:
		return *date
	case int:
		return time.Unix(int64(date), 0)
	case int32:
		return time.Unix(int64(date), 0)
	case int64:
		return time.Unix(date, 0)
	}
	return h.Now()
}
