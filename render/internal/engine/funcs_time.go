package engine

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"text/template"
	"time"
)

// clockFunctions replace the Sprig functions that read the system clock with ones that read [Options.Clock].
func (r *run) clockFunctions() template.FuncMap {
	date := func(layout string, at any) string { return r.asTime(at).In(r.Clock.Location()).Format(layout) }
	dateInZone := func(layout string, at any, zone string) string {
		return fromSprig[func(string, any, string) string]("dateInZone")(layout, r.asTime(at), zone)
	}
	return template.FuncMap{
		"now":            r.now,
		"ago":            func(at any) string { return r.now().Sub(r.asTime(at)).Round(time.Second).String() },
		"date":           date,
		"htmlDate":       func(at any) string { return date(time.DateOnly, at) },
		"dateInZone":     dateInZone,
		"date_in_zone":   dateInZone,
		"htmlDateInZone": func(at any, zone string) string { return dateInZone(time.DateOnly, at, zone) },
	}
}

func (r *run) now() time.Time {
	r.result.UsesRelease = true
	r.result.UsesClock = true
	return r.Clock
}

// asTime converts a time or a Unix timestamp. For anything else it returns the current time, as Sprig does.
func (r *run) asTime(at any) time.Time {
	switch at := at.(type) {
	case time.Time:
		return at
	case *time.Time:
		return *at
	case int, int32, int64:
		return time.Unix(reflect.ValueOf(at).Int(), 0)
	}
	return r.now()
}

// durationFunctions exist only in Helm 4. All but mustToDuration treat an invalid duration as zero.
func durationFunctions() template.FuncMap {
	orZero := func(value any) time.Duration {
		duration, _ := toDuration(value)
		return duration
	}
	return template.FuncMap{
		"mustToDuration":       toDuration,
		"durationNanoseconds":  func(d any) int64 { return orZero(d).Nanoseconds() },
		"durationMicroseconds": func(d any) int64 { return orZero(d).Microseconds() },
		"durationMilliseconds": func(d any) int64 { return orZero(d).Milliseconds() },
		"durationSeconds":      func(d any) float64 { return orZero(d).Seconds() },
		"durationMinutes":      func(d any) float64 { return orZero(d).Minutes() },
		"durationHours":        func(d any) float64 { return orZero(d).Hours() },
		"durationDays":         func(d any) float64 { return orZero(d).Hours() / 24 },
		"durationWeeks":        func(d any) float64 { return orZero(d).Hours() / 24 / 7 },
		"durationRoundTo":      func(d, unit any) time.Duration { return orZero(d).Round(orZero(unit)) },
		"durationTruncateTo":   func(d, unit any) time.Duration { return orZero(d).Truncate(orZero(unit)) },
	}
}

var errDurationRange = errors.New("the duration is out of range")

// toDuration reads text such as 1h30m, or a number of seconds.
func toDuration(value any) (time.Duration, error) {
	const maxSeconds = int64(math.MaxInt64 / time.Second)
	if duration, isDuration := value.(time.Duration); isDuration {
		return duration, nil
	}
	switch number := reflect.ValueOf(value); {
	case number.Kind() == reflect.String:
		text := strings.TrimSpace(number.String())
		if duration, err := time.ParseDuration(text); err == nil {
			return duration, nil
		}
		if seconds, err := strconv.ParseFloat(text, 64); err == nil {
			return toDuration(seconds)
		}
		return 0, errors.New("the text is neither a duration, such as 1h30m, nor a number of seconds")
	case number.CanInt():
		if number.Int() > maxSeconds || number.Int() < -maxSeconds {
			return 0, errDurationRange
		}
		return time.Duration(number.Int()) * time.Second, nil
	case number.CanUint():
		return toDuration(int64(min(number.Uint(), math.MaxInt64)))
	case number.CanFloat():
		nanoseconds := number.Float() * float64(time.Second)
		if math.IsNaN(nanoseconds) || math.Abs(nanoseconds) > math.MaxInt64 {
			return 0, errDurationRange
		}
		return time.Duration(nanoseconds), nil
	}
	return 0, fmt.Errorf("a value of type %T is not a duration", value)
}
