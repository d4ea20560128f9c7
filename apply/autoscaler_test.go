package apply_test

import "testing"

const scaleToSeven = `{"spec": {"replicas": 7}}`

func TestAutoscaledCountStays(t *testing.T) {
	for name, inChart := range map[string]string{"in the chart": autoscaler, "only live": ""} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.apply(deployment("replicas: 2,", ""), inChart)
			f.want("Deployment/web", "spec.replicas", "2")
			if inChart == "" {
				f.create("someone", autoscaler)
			}
			f.patch("kube-controller-manager", "Deployment/web", scaleToSeven, "scale")
			f.quiet(deployment("replicas: 2,", ""), inChart)
			f.apply(deployment("replicas: 3, minReadySeconds: 1,", ""), inChart)
			f.want("Deployment/web", "spec.replicas", "7")

			if inChart == "" {
				f.remove("HorizontalPodAutoscaler/web")
			}
			f.apply(deployment("replicas: 3, minReadySeconds: 1,", ""))
			f.want("Deployment/web", "spec.replicas", "3")
		})
	}
}

func TestScalingByHandIsDrift(t *testing.T) {
	f := newFixture(t)
	f.apply(deployment("replicas: 2,", ""))
	f.patch("kubectl", "Deployment/web", scaleToSeven, "scale")
	f.apply(deployment("replicas: 2,", ""))
	f.want("Deployment/web", "spec.replicas", "2")
}

func TestHandingReplicasToAnAutoscaler(t *testing.T) {
	f := newFixture(t)
	f.apply(deployment("replicas: 4,", ""))
	f.apply(deployment("", ""), autoscaler)
	f.want("Deployment/web", "spec.replicas", "4")
	f.want("Deployment/web", "metadata.generation", "1")
	f.quiet(deployment("", ""), autoscaler)
}

func TestChartStopsAndStartsAnAutoscaledWorkload(t *testing.T) {
	f := newFixture(t)
	for _, replicas := range []string{"2", "0", "2"} {
		f.apply(deployment("replicas: "+replicas+",", ""), autoscaler)
		f.want("Deployment/web", "spec.replicas", replicas)
		f.quiet(deployment("replicas: "+replicas+",", ""), autoscaler)
	}
}
