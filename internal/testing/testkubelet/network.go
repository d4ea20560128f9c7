package testkubelet

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"runtime"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// listen reserves 127.x.0.0/16 for this kubelet and its pods, by listening on the kubelet's port on 127.x.0.1.
func listen() (listener net.Listener, err error) {
	if runtime.GOOS != "linux" {
		return net.Listen("tcp", "127.0.0.1:0") // Only this one loopback address is up, and no pod runs.
	}
	for _, x := range rand.Perm(250) {
		listener, err = net.Listen("tcp", fmt.Sprintf("127.%d.0.1:10250", x+1))
		if err == nil {
			break
		}
	}
	return listener, err
}

func (k *Kubelet) podAddress(n int) netip.Addr {
	return netip.AddrFrom4([4]byte{127, k.address.Addr().As4()[1], byte(1 + n/250), byte(1 + n%250)})
}

// hosts returns the /etc/hosts that replaces cluster DNS for a pod in the namespace. A Service's name resolves directly
// to its pods, so the Service's ports must equal the pods' ports.
func (k *Kubelet) hosts(namespace string) []byte {
	lines := []string{"127.0.0.1 localhost\n"}
	services, _ := k.cache.Services().Lister().List(labels.Everything())
	for _, service := range services {
		if len(service.Spec.Selector) == 0 {
			continue
		}
		domains := []string{"." + service.Namespace + ".svc.cluster.local", "." + service.Namespace + ".svc", "." + service.Namespace}
		if service.Namespace == namespace {
			domains = append(domains, "")
		}
		pods, _ := k.cache.Pods().Lister().Pods(service.Namespace).List(labels.SelectorFromSet(service.Spec.Selector))
		for _, pod := range pods {
			w := k.worker(pod.Namespace, pod.Name)
			if w == nil || !service.Spec.PublishNotReadyAddresses && !Ready(pod) {
				continue
			}
			var names []string
			for _, domain := range domains {
				if pod.Spec.Subdomain == service.Name {
					names = append(names, pod.Spec.Hostname+"."+service.Name+domain)
				}
				names = append(names, service.Name+domain)
			}
			lines = append(lines, w.address.String()+" "+strings.Join(names, " ")+"\n")
		}
	}
	slices.Sort(lines)
	return []byte(strings.Join(lines, ""))
}

// Ready reports whether a Service would send traffic to the pod.
func Ready(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
