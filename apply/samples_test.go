package apply_test

import "fmt"

func configMap(name, data string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {%s}}`, name, data)
}

func secret(stringData string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {%s}}`, stringData)
}

// deployment adds fields, each ending in a comma, to the spec and to the container.
func deployment(spec, container string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {%s selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{%s name: main, image: web}]}}}}`, spec, container)
}

const autoscaler = `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
  spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`

func budget(field string) string {
	return fmt.Sprintf(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {%s, selector: {matchLabels: {app: web}}}}`, field)
}

func service(spec string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {%s ports: [{port: 80}]}}`, spec)
}

func job(name, annotations, spec, image string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: %s, annotations: {%s}}, spec: {%s
  template: {metadata: {labels: {chart: one}}, spec: {restartPolicy: Never, containers: [{name: main, image: %s}]}}}}`, name, annotations, spec, image)
}

const (
	jobRunning  = `{"status": {"startTime": "2020-01-01T00:00:00Z", "active": 1}}`
	jobComplete = `{"status": {"startTime": "2020-01-01T00:00:00Z", "completionTime": "2020-01-01T00:01:00Z", "active": 0, "succeeded": 1,
		"conditions": [{"type": "SuccessCriteriaMet", "status": "True"}, {"type": "Complete", "status": "True"}]}}`
	jobFailed = `{"status": {"startTime": "2020-01-01T00:00:00Z", "failed": 1,
		"conditions": [{"type": "FailureTarget", "status": "True"}, {"type": "Failed", "status": "True", "message": "out of retries"}]}}`
)

func statefulSet(spec, labels, claim, size string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {%s serviceName: db,
  template: {metadata: {labels: {%s}}, spec: {containers: [{name: main, image: db, resources: {requests: {cpu: 1m}, limits: {cpu: 12000m}}}]}},
  volumeClaimTemplates: [{metadata: {name: %s}, spec: {accessModes: [ReadWriteOnce], storageClassName: NS, resources: {requests: {storage: %s}}}}]}}`,
		spec, labels, claim, size)
}

const (
	selectDB = "selector: {matchLabels: {app: db}},"
	claimed  = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`
)

func crd(properties string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.NS},
  spec: {group: example.NS, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%s}}}}}}]}}`, properties)
}

func widget(spec string) string {
	return fmt.Sprintf(`{apiVersion: example.NS/v1, kind: Widget, metadata: {name: one}, spec: {%s}}`, spec)
}

func namespace(labels string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: extra-NS, labels: {%s}}}`, labels)
}
